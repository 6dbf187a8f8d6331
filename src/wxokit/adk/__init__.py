"""The one adapter to IBM's code. It runs in a worker process, so that commands never load the ADK."""
