"""One program for each contender: `DRIVER WORK URL [NAME=VALUE ...]` prints its figures as JSON."""
