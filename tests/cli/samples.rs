//! The frozen file that needs a plugin, and the scripts that made the frozen trees.
//! The other samples are opened in `tests/portable`.

use crate::sandbox::{Sandbox, pattern};

/// Runs a script of `tests/samples`. The scripts are frozen, and `setfattr` may not be installed,
/// so that command does nothing here, and the caller sets the attribute.
pub fn run_sample_script(sandbox: &Sandbox, name: &str) {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples");
    sandbox.sh(&format!("setfattr() {{ :; }}; export -f setfattr; bash '{samples}/{name}'")).ok();
}

#[test]
fn the_plugins_sample_gives_its_plaintext() {
    let sandbox = Sandbox::empty();
    if !sandbox.can("type age-plugin-pq") {
        return;
    }
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/v2");
    let decrypt = format!("decrypt -c -k '{folder}/plugin.key' '{folder}/plugin.aegis'");
    sandbox.run(&decrypt).ok().prints(pattern(100));
}
