"""Libraries' clients for other systems, set up as every part of Towpath needs them."""
