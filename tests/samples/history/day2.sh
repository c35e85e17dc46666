# Turns the first snapshot's tree into the second's.
set -e
umask 022
cd tree
mv folder moved
echo second > notes
rm nothing
mkdir nothing
echo inside > nothing/file
find . -exec touch -h -d @1800000000 {} +
