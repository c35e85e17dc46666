//! Timing real files in a directory. They never get a name, so nothing is left behind.

use std::io::{self, BufReader, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::measure::{fresh_key, medians};

use crate::disk::{Durability, Input, InputSource, NoObserver, PendingFile};
use crate::error::Error;
use crate::failure::{About, DiskError, Failure, Result};
use crate::file::{self, OnDamage, Options, Parallel, WHOLE};
use crate::format::Strictness;
use crate::name::Name;
use crate::os;

const PIECE_LEN: usize = 1 << 20;
const MAX_LEN: u64 = 512 << 20;
/// A slow disk gets a file only as large as it takes in this time.
const TIME_TO_FILL: Duration = Duration::from_secs(1);
const TIME_FOR_ALL: Duration = Duration::from_secs(5);

pub(crate) struct DiskSpeeds {
    pub directory: Name,
    pub file_len: u64,
    /// Bytes a second.
    pub copy: f64,
    pub encrypt: f64,
    pub decrypt: f64,
}

pub(crate) fn measure(directory: &Path, options: &Options) -> Result<DiskSpeeds> {
    let name = Name::of(directory);
    let ((recipients, keyring), disk) = (fresh_key()?, Disk(directory));
    let (plain, file_len) = disk.noise().about(&name)?;
    let speeds = medians(file_len as usize, TIME_FOR_ALL, || {
        let (_, copying) = disk.time(&plain, |input, output| {
            let mut input = BufReader::with_capacity(PIECE_LEN, &input.file);
            io::copy(&mut input, output).map_err(Error::write)
        })?;
        let (sealed, encrypting) = disk.time(&plain, |mut input, output| {
            file::create(output, &recipients, options)?
                .copy_from(&mut input, Parallel(options.threads))
        })?;
        let (_, decrypting) = disk.time(&sealed, |input, output| {
            let locked = file::open(input, Strictness::Strict)?;
            let mut opened = locked.unlock(&keyring, options.backend)?;
            opened.copy_to(output, WHOLE, OnDamage::Stop, Parallel(options.threads))
        })?;
        Ok::<_, Failure>([copying, encrypting, decrypting])
    });
    let [copy, encrypt, decrypt] = speeds.about(&name)?;
    Ok(DiskSpeeds { directory: name, file_len, copy, encrypt, decrypt })
}

struct Disk<'a>(&'a Path);

impl Disk<'_> {
    fn create(&self, likely_len: Option<u64>) -> Result<PendingFile> {
        let file = tempfile::tempfile_in(self.0).map_err(DiskError::Create)?;
        Ok(PendingFile::scratch(file, Durability::Synced, likely_len))
    }

    /// A file that no file system can compress, and its length.
    fn noise(&self) -> Result<(PendingFile, u64)> {
        let (mut file, mut piece, mut len) = (self.create(None)?, vec![0; PIECE_LEN], 0);
        // Three such files exist at once, and other programs must still find room.
        let most = MAX_LEN.min(os::free_space(self.0).map_err(DiskError::Open)? / 8);
        let started = Instant::now();
        while len == 0 || len < most && started.elapsed() < TIME_TO_FILL {
            getrandom::fill(&mut piece).map_err(|error| DiskError::Create(error.into()))?;
            file.write_all(&piece).map_err(Error::write)?;
            len += PIECE_LEN as u64;
            // Syncing as the file doubles keeps the cache from hiding a slow disk.
            if len.is_power_of_two() {
                os::sync_file(&file.file).map_err(DiskError::Sync)?;
            }
        }
        os::sync_file(&file.file).map_err(DiskError::Sync)?;
        Ok((file, len))
    }

    /// Has `work` read `source` from the disk, and write a new file to it.
    fn time<T>(
        &self,
        source: &PendingFile,
        work: impl FnOnce(Input<'_>, &mut PendingFile) -> Result<T, Error>,
    ) -> Result<(PendingFile, Duration)> {
        let mut file = source.file.try_clone().map_err(DiskError::Open)?;
        file.rewind().map_err(Error::read)?;
        os::drop_from_cache(&file);
        let input = Input::new(&InputSource::Path(self.0.into()), file, &NoObserver)?;

        let started = Instant::now();
        let mut output = self.create(Some(input.stat.len))?;
        work(input, &mut output)?;
        output.finish().map_err(Error::write)?;
        os::sync_file(&output.file).map_err(DiskError::Sync)?;
        Ok((output, started.elapsed()))
    }
}
