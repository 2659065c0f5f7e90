"""Running tasks on Dask: on threads here, or on a cluster."""
