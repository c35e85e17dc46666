# Turns the first snapshot's tree into the second's, which needs pieces of both runs.
set -e
umask 022
cd tree
mv folder moved
sed -i 's/^round 600$/the last round/' large
echo second > notes
find . -exec touch -h -d @1800000000 {} +
