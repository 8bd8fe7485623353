"""The access policy, published where it is enforced: in Lake Formation and in the warehouse."""
