"""The one adapter to IBM's code. Projects run in a worker process. Of the commands, only `deploy` loads the ADK."""
