//! Timing real files in a directory. The files never get a name, so nothing is left behind.

use std::io::{self, BufReader, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use super::measure::{fresh_key, median_speeds};

use crate::disk::{Durability, Input, InputSource, NoObserver, PendingFile};
use crate::error::Error;
use crate::failure::{About, DiskError, Failure, Result};
use crate::file::{self, OnDamage, Options, Parallel, WHOLE};
use crate::format::Strictness;
use crate::name::Name;
use crate::os;

const PIECE_LEN: usize = 1 << 20;
const MAX_LEN: u64 = 512 << 20;
/// On a slow disk, the test file is limited to the size that can be written in this time.
const TIME_TO_FILL: Duration = Duration::from_secs(1);
const TOTAL_TIME: Duration = Duration::from_secs(5);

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
    let (recipients, keyring) = fresh_key()?;
    let disk = TestDirectory(directory);
    let (plain, file_len) = disk.random_file().about(&name)?;
    let speeds = median_speeds(file_len as usize, TOTAL_TIME, || {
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

struct TestDirectory<'a>(&'a Path);

impl TestDirectory<'_> {
    fn create(&self, likely_len: Option<u64>) -> Result<PendingFile> {
        let file = tempfile::tempfile_in(self.0).map_err(DiskError::Create)?;
        Ok(PendingFile::scratch(file, Durability::Synced, likely_len))
    }

    /// Creates a file of random bytes, which no file system can compress, and returns it with its
    /// length.
    fn random_file(&self) -> Result<(PendingFile, u64)> {
        let mut file = self.create(None)?;
        let mut piece = vec![0; PIECE_LEN];
        let mut len = 0;
        // Three such files exist at once, and other programs must still find room.
        let max_len = MAX_LEN.min(os::free_space(self.0).map_err(DiskError::Open)? / 8);
        let started = Instant::now();
        while len == 0 || len < max_len && started.elapsed() < TIME_TO_FILL {
            getrandom::fill(&mut piece).map_err(|error| DiskError::Create(error.into()))?;
            file.write_all(&piece).map_err(Error::write)?;
            len += PIECE_LEN as u64;
            // The file is synced each time its length doubles, so that the cache cannot hide a slow
            // disk.
            if len.is_power_of_two() {
                os::sync_file(&file.file).map_err(DiskError::Sync)?;
            }
        }
        os::sync_file(&file.file).map_err(DiskError::Sync)?;
        Ok((file, len))
    }

    /// Times `work`, which reads `source` from the disk and writes a new file to the disk.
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
