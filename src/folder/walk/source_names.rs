//! The ways in which a pattern may name a source before it names something inside it.

use std::env;
use std::path::{self, Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;

use super::pattern::{Anchor, Pattern, names_of};
use crate::os;

pub(super) struct SourceNames<'a> {
    source: &'a Path,
    spellings: Vec<Spelling>,
}

struct Spelling {
    names: Vec<String>,
    is_absolute: bool,
}

impl<'a> SourceNames<'a> {
    pub(super) fn of(source: &'a Path) -> Self {
        let mut absolute: Vec<PathBuf> = Vec::new();
        absolute.extend(path::absolute(source));
        absolute.extend(os::real_path(source));
        // The shell's name for the working directory may lead through a link.
        let working = env::var_os("PWD").map(|directory| Path::new(&directory).join(source));
        absolute
            .extend(working.filter(|path| os::real_path(path).ok().as_ref() == absolute.last()));

        let mut relative: Vec<&Path> = vec![source];
        relative.extend(absolute.iter().filter_map(|path| path.file_name().map(Path::new)));
        let mut spellings = Vec::new();
        for path in &absolute {
            spellings.push(Spelling { names: names_of(path), is_absolute: true });
        }
        for names in relative.into_iter().map(names_of).filter(|names| !names.is_empty()) {
            spellings.push(Spelling { names, is_absolute: false });
        }
        Self { source, spellings }
    }

    /// The pattern as it reads from the source's top, if it starts with the source's name or path.
    pub(super) fn strip_from(&self, pattern: &Pattern) -> Option<Pattern> {
        if pattern.anchor == Anchor::None {
            return None;
        }
        for spelling in &self.spellings {
            let Some(rest) = spelling.strip_from(pattern) else { continue };
            // If the source contains an entry with the source's own path, the pattern is taken to
            // mean that entry.
            let own_entry = self.source.join(spelling.names.iter().collect::<PathBuf>());
            let is_ambiguous = pattern.anchor != Anchor::FileSystemRoot
                && !spelling.names.contains(&"..".into())
                && os::kind_at(&own_entry).is_some();
            // An empty rest is the source itself, which is never excluded.
            if !rest.is_empty() && !is_ambiguous {
                return Some(Pattern { anchor: Anchor::Slash, glob: rest.into(), ..*pattern });
            }
        }
        None
    }
}

impl Spelling {
    fn strip_from<'p>(&self, pattern: &'p Pattern) -> Option<&'p str> {
        if pattern.anchor == Anchor::FileSystemRoot && !self.is_absolute {
            return None;
        }
        let is_full_path = self.is_absolute && pattern.anchor != Anchor::Relative;
        let mut rest: &str = &pattern.glob;
        if !self.is_absolute {
            rest = rest.strip_prefix("**/").unwrap_or(rest);
        }
        for (index, name) in self.names.iter().enumerate() {
            // A wildcard at the start of a pattern stands for something inside the source.
            let takes_wildcards = is_full_path && index > 0;
            let (first, after) = rest.split_once('/')?;
            if takes_wildcards && first == "**" {
                return Some(rest);
            }
            let is_plainly_equal = first == name || first.replace('\\', "") == *name;
            if !(is_plainly_equal || takes_wildcards && matches(first, name)) {
                return None;
            }
            rest = after.trim_start_matches('/');
        }
        Some(rest)
    }
}

fn matches(glob: &str, name: &str) -> bool {
    if !glob.contains(['*', '?', '[']) {
        return false;
    }
    let pattern = Pattern { is_negated: false, anchor: Anchor::Slash, glob: glob.into() };
    let mut builder = GitignoreBuilder::new(".");
    let set = builder.add_line(None, &pattern.translate().0).and_then(|builder| builder.build());
    set.is_ok_and(|set| set.matched(name, true).is_ignore())
}
