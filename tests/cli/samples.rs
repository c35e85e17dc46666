//! The frozen file that needs a plugin. The other samples are opened in `tests/portable`.

use crate::sandbox::{Sandbox, pattern};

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
