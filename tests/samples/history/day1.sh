# Makes the tree of the first snapshot.
set -e
umask 022
mkdir -p tree/folder tree/empty
cd tree
seq 2000 > folder/numbers
cp folder/numbers copy
echo first > notes
: > nothing
ln notes folder/twin
ln -s folder/numbers link
printf 'not UTF-8' > "$(printf 'caf\351')"
printf start > holes
truncate -s 3M holes
printf end >> holes
setfattr -n user.colour -v 0x00ff notes
chmod 750 folder
find . -exec touch -h -d @1700000000.123456789 {} +
touch -d @-1.5 nothing
