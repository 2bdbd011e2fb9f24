"""Live hosts: the agent on each, and gathering facts from them."""
