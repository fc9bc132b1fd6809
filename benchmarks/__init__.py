"""Speed and memory beside the stock tools. Run a module with `python -m benchmarks.NAME`."""
