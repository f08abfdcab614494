"""From a project's files on disk to a bundle that can be stored."""
