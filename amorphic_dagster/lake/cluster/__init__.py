"""Spreads files over a Dask cluster. Workers do the slow step, and the process that holds the lease commits."""
