"""Ledger, object storage, ingestion, tables and queries."""
