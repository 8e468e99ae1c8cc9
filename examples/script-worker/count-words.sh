#!/bin/sh
# The message is on stdin. Exit 0 is done, 65 is a dead letter, and any other is retried.
set -eu
words=$(wc -w)
if [ "$words" -eq 0 ]; then
	echo "no words in message $MESSAGE_ID" >&2
	exit 65
fi
echo "$words words"
