"""The `pathrank` command, with batches so small that the tests' town makes several to match."""

from pathrank.cli import main
from pathrank.match import stage

if __name__ == "__main__":
    stage.BATCH_BYTES = 40_000
    main()
