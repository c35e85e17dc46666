//! The examples and notes at the end of the help.

pub(super) const OVERVIEW: &str = "Examples:
  aegis-enc encrypt report.pdf          # asks for a passphrase
  aegis-enc decrypt report.pdf.aegis
  aegis-enc keygen -o backup.key
  aegis-enc backup -k backup.key work --to history";
pub(super) const EXIT_CODES: &str = "Exit status:
  0  done                        5  needs a newer version or --kdf-limit
  1  input or output failed      6  --salvage met damage
  2  usage                       7  not signed by a --signer
  3  wrong passphrase or key     8  damaged, but parity can repair it
  4  damaged or not our file     9  differs from what --against names
                                10  backup could not read everything";
pub(crate) const ENCRYPT_EXAMPLES: &str = "  aegis-enc encrypt report.pdf
  aegis-enc encrypt -R friend.pub --sign ~/.ssh/id_ed25519 report.pdf
  aegis-enc encrypt -k backup.key -o db.aegis --exec pg_dump shop
  aegis-enc encrypt -R me.pub --recursive --update photos -C cloud";
pub(crate) const DECRYPT_EXAMPLES: &str = "  aegis-enc decrypt report.pdf.aegis
  aegis-enc decrypt -k ~/.ssh/id_ed25519 --signer friend.pub reply.aegis
  aegis-enc decrypt -k backup.key db.aegis --exec psql -1 shop
  aegis-enc decrypt -k me.key -         # then paste the armor
  aegis-enc decrypt -k me.key --offset 5G --length 1M -o part disk.aegis
  aegis-enc decrypt -k backup.key --salvage -o rescued damaged.aegis";
pub(super) const EDIT_EXAMPLES: &str = "  aegis-enc edit notes.txt.aegis
  aegis-enc edit -k me.key -R team.txt prod.env.aegis";
pub(crate) const VERIFY_EXAMPLES: &str = "  aegis-enc verify -k backup.key *.aegis
  aegis-enc verify --recursive sealed
  aegis-enc verify -k backup.key history --against work";
pub(crate) const INSPECT_EXAMPLES: &str = "  aegis-enc inspect report.pdf.aegis
  aegis-enc inspect -R team.txt --recursive sealed";
pub(super) const REKEY_EXAMPLES: &str =
    "  aegis-enc rekey report.pdf.aegis      # asks for both passphrases
  aegis-enc rekey -k old.key --new-key new.key --recursive sealed
  aegis-enc rekey -k me.key --same-secrets --parity 5 work.aegis";
pub(crate) const REPAIR_EXAMPLES: &str = "  aegis-enc repair work.tar.zst.aegis
  aegis-enc repair --check --recursive backups";
pub(super) const PACK_EXAMPLES: &str =
    "  aegis-enc pack work                   # writes work.tar.zst.aegis
  aegis-enc pack -R me.pub --exclude target/ -f -o code.aegis one two";
pub(super) const BACKUP_EXAMPLES: &str = "  aegis-enc backup -k me.key work photos --to history
  aegis-enc backup -R me.pub --parity 5 --json work --to history
  aegis-enc backup -k me.key --to dumps --name db.sql --exec pg_dump db";
pub(super) const RESTORE_EXAMPLES: &str = "  aegis-enc restore -k me.key history -C restored
  aegis-enc restore -k me.key history --at yesterday -c work/notes.txt
  aegis-enc restore -k me.key dumps db.sql --exec psql -1 new_db";
pub(super) const PRUNE_EXAMPLES: &str =
    "  aegis-enc prune -k me.key history --keep-daily 30 --keep-monthly 12
  aegis-enc prune -k me.key history --drop 000042";
pub(super) const LIST_EXAMPLES: &str = "  aegis-enc list -v -k me.key work.tar.zst.aegis
  aegis-enc list -k me.key history --snapshots work/notes.txt
  aegis-enc list -k me.key history --changes --since yesterday
  aegis-enc list -k me.key history --find '*budget*'";
pub(super) const UNPACK_EXAMPLES: &str =
    "  aegis-enc unpack -k me.key work.tar.zst.aegis -C restored
  aegis-enc unpack -k me.key -c work.tar.zst.aegis work/notes.txt";
pub(super) const KEYGEN_EXAMPLES: &str = "  aegis-enc keygen -o backup.key
  aegis-enc keygen --type pq -p -o me.key
  aegis-enc keygen --type passphrase";
pub(crate) const PUBKEY_EXAMPLES: &str = "  aegis-enc pubkey me.key >> team.txt";
pub(super) const BENCH_EXAMPLES: &str = "  aegis-enc bench
  aegis-enc bench --all
  aegis-enc bench --dir /mnt/backup
  aegis-enc bench --json --cipher aegis-128l --size 1K --size 1M";

pub(super) fn examples(lines: &str) -> String {
    format!("Examples:\n{lines}")
}

pub(super) const REKEY_CAUTION: &str = "Other copies and hard links keep the old secrets.
Rekeying vouches for the contents: whoever wrote them, they now come from you.";
