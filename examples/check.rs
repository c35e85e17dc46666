//! Says what an encrypted file claims, who signed it, and whether it is intact.
//!
//! ```text
//! cargo run --example check -- tests/samples/symmetric.key tests/samples/parity/first-sector-lost.aegis
//! ```

use std::error::Error;
use std::fs::{self, File};
use std::process::ExitCode;
use std::{env, thread};

use aegis_enc::{Decryptor, Facts, SecretKey};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [key_file, path] = &arguments[..] else {
        eprintln!("usage: check KEY_FILE ENCRYPTED_FILE");
        return Ok(ExitCode::from(2));
    };

    let facts = Facts::read(File::open(path)?)?;
    println!("{}, for {}", facts.cipher(), facts.slots().join(", "));

    let mut decryptor = Decryptor::new();
    for key in SecretKey::from_key_file(&fs::read(key_file)?)? {
        decryptor = decryptor.key(&key);
    }
    let report = decryptor.survey(File::open(path)?, thread::available_parallelism()?.get())?;

    if let Some(signer) = report.signer() {
        println!("signed by {}", signer.fingerprint());
    }
    for damage in report.damage() {
        println!("{damage}");
    }
    if report.repaired_len() > 0 {
        println!("parity makes up for {} damaged bytes", report.repaired_len());
    }
    if !report.is_intact() {
        return Ok(ExitCode::FAILURE);
    }
    println!("intact: {} bytes", report.plaintext_len());
    Ok(ExitCode::SUCCESS)
}
