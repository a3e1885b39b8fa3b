"""What `nas_engine` offers to notebooks and scripts. The command line calls the same."""
