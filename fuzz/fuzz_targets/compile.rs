//! Any bytes, as a Bicep file and as a parameters file, give either a result or an error that can be shown.

#![no_main]

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tendon_bicep::{Compiler, Files, Lint, Options};

/// The input up to its first form feed is the file that is compiled; the rest is every other file.
struct Input(Vec<u8>);

impl Files for Input {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut parts = self.0.splitn(2, |&byte| byte == b'\x0c');
        let part = match path.file_stem().and_then(|stem| stem.to_str()) {
            Some("main") => parts.next(),
            Some("bicepconfig") => None,
            // Or a file that names one in a subfolder would lead on until the limit, which is slow.
            _ if path.components().count() > 4 => None,
            _ => parts.nth(1),
        };
        part.map(<[u8]>::to_vec).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = Options {
        cache_root: Some("no-such-cache".into()),
        types: Arc::default(),
        environment: Arc::new(|_| None),
        lint: Lint::All,
        ..Options::default()
    };
    let compiler = Compiler::new(Arc::new(Input(bytes.to_vec())), options);
    for name in ["main.bicep", "main.bicepparam"] {
        let build = compiler.compile(Path::new(name));
        assert_ne!(build.has_errors(), build.template.is_some() || build.parameters.is_some());
        build.diagnostics.iter().take(8).for_each(|diagnostic| _ = diagnostic.render(false));
        build.template.iter().for_each(|template| _ = (template.to_json(), template.source_map()));
    }
});
