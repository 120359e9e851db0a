"""The page on which an analyst listens to moments of a scan, and marks them. It needs the extra `server`."""
