# Makes `tree` as it was on the first day. On the second, `tree/notes` held "second day" instead.
# Version 0.3 backed it up as /proc/self/cwd/tree, which is the same path in any directory.
mkdir -p tree/sub
echo 'first day' > tree/notes
seq 2000 > tree/sub/small
for round in $(seq 700); do seq 1000; done > tree/sub/large
: > tree/empty
ln -s notes tree/link
