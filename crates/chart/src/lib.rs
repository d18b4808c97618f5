//! The tests of deploy/chart are in `tests/cluster`. There is no library.
