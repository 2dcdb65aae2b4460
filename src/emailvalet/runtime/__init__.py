"""What every service runs on: the store, the log, the consumer loop and the web server."""
