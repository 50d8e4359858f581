"""`estimator serve`: the client over HTTP. It needs the extra `serve`."""
