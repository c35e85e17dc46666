# Makes the tree of the first snapshot. `large` has several pieces, and `holes` has a hole between two.
set -e
umask 022
mkdir -p tree/folder
cd tree
for round in $(seq 600); do echo "round $round"; seq 1000; done > large
seq 2000 > folder/numbers
echo first > notes
: > nothing
ln notes folder/twin
ln -s folder/numbers link
printf 'not UTF-8' > "$(printf 'caf\351')"
printf start > holes
truncate -s 3M holes
printf end >> holes
find . -exec touch -h -d @1700000000.123456789 {} +
