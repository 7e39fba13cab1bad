"""From definitions and service specs to a plan. Pure: nothing here opens a store, a resource or a worker."""
