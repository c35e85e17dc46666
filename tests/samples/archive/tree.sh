# Makes the tree that tree.tar.zst.aegis holds. It needs root, for the owners.
set -e
umask 022
mkdir -p tree/empty "tree/$(printf %0120d 0)"
cd tree
yes 'more than one frame' | head -c 9000000 > large
echo notes > notes.txt
echo long > "$(printf '%0120d/\377%0120d' 0 0)"
truncate -s 1M sparse
echo middle >> sparse
truncate -s 3M sparse
ln notes.txt twin
ln -s notes.txt link
setfattr -n user.colour -v blue notes.txt
chown 4711:3000000 large
chmod 4750 large
find . -exec touch -h -d @1700000000.123456789 {} +
touch -d @-86400 empty
