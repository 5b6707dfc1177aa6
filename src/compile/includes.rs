//! Finds the headers that a source may include, since NVRTC does not report them.
//!
//! The scan ignores conditions and comments, so it can only find too many, which at worst costs a
//! cache miss. The toolkit's headers are taken to change only all together, and are not read.

use super::source::without_bom;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Included {
    /// False if a macro names a header, which only the compiler can resolve.
    pub is_complete: bool,
    /// The user's headers by canonical path.
    texts: BTreeMap<PathBuf, Vec<u8>>,
    /// For each name, the files that it resolves to from the places that include it.
    resolved: BTreeMap<String, BTreeSet<PathBuf>>,
    toolkit_stamps: BTreeSet<String>,
}

/// Identifies a file without reading it.
pub(crate) fn stamp(path: &Path) -> String {
    format!("{path:?} {:?}", path.metadata().map(|file| (file.len(), file.modified().ok())).ok())
}

/// The name after each `#include` and `__has_include`, and whether it is in quotes; `None` for a macro.
fn directives(text: &str) -> Vec<Option<(String, bool)>> {
    let text = text.replace("\\\r\n", "").replace("\\\n", "");
    let mut found = Vec::new();
    for (at, word) in text.match_indices("include") {
        let before = text[..at].trim_end_matches([' ', '\t']);
        if before.ends_with('#') || before.ends_with("__has_") || before.ends_with("*/") {
            let rest = text[at + word.len()..].trim_start_matches([' ', '\t', '(']);
            let name = |open, close| {
                Some((
                    rest.strip_prefix(open)?.split([close, '\n']).next()?.to_owned(),
                    open == '"',
                ))
            };
            found.push(name('"', '"').or_else(|| name('<', '>')));
        }
    }
    found
}

impl Included {
    pub fn scan(
        main: (&String, &String),
        in_memory: &[(String, String)],
        dirs: &[PathBuf],
        toolkit: &[PathBuf],
    ) -> Self {
        let mut included = Self { is_complete: true, ..Self::default() };
        let roots = in_memory.iter().map(|(name, text)| (name, text)).chain([main]);
        let mut pending: Vec<_> = roots
            .map(|(name, text)| (Path::new(name).parent().map(Path::to_owned), directives(text)))
            .collect();
        let mut scanned = BTreeSet::new();
        while let Some((folder, names)) = pending.pop() {
            included.is_complete &= names.iter().all(Option::is_some);
            for (name, quoted) in names.into_iter().flatten() {
                if in_memory.iter().any(|(own, _)| *own == name) {
                    continue;
                }
                let absolute = Path::new(&name).is_absolute().then(PathBuf::new);
                let places = folder.iter().filter(|_| quoted).chain(dirs).chain(&absolute);
                let Some(path) = places.map(|dir| dir.join(&name)).find(|path| path.is_file())
                else {
                    included
                        .toolkit_stamps
                        .extend(toolkit.iter().map(|dir| stamp(&dir.join(&name))));
                    continue;
                };
                let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
                // NVRTC will report a header that cannot be read.
                let (Ok(path), Ok(bytes)) = (path.canonicalize(), std::fs::read(&path)) else {
                    continue;
                };
                included.resolved.entry(name).or_default().insert(path.clone());
                if scanned.insert((folder.clone(), path.clone())) {
                    pending.push((folder, directives(&String::from_utf8_lossy(&bytes))));
                    included.texts.insert(path, bytes);
                }
            }
        }
        included
    }

    pub fn fingerprints(&self) -> Vec<String> {
        let texts =
            self.texts.iter().map(|(path, bytes)| format!("{path:?} {}", bytes.escape_ascii()));
        texts
            .chain([format!("{:?}", self.resolved)])
            .chain(self.toolkit_stamps.iter().cloned())
            .collect()
    }

    /// In-memory stand-ins for the user's headers, if one has a byte-order mark, which NVRTC rejects
    /// on disk too. Each name forwards to one copy of its file, so `#pragma once` still holds.
    pub fn substitutes(&self) -> Vec<(String, String)> {
        let has_bom = self.texts.values().any(|bytes| bytes.starts_with("\u{feff}".as_bytes()));
        if !has_bom || self.resolved.values().any(|paths| paths.len() > 1) {
            return Vec::new();
        }
        let mut headers = Vec::new();
        for (index, (path, bytes)) in self.texts.iter().enumerate() {
            let copy = format!("cuguard-header-{index}");
            let names = self.resolved.iter().filter(|(_, paths)| paths.contains(path));
            headers.extend(names.map(|(name, _)| (name.clone(), format!("#include \"{copy}\"\n"))));
            let shown = path
                .to_string_lossy()
                .replace(|c: char| c == '\\' || c == '"' || c.is_control(), "/");
            headers.push((
                copy,
                format!("#line 1 \"{shown}\"\n{}", without_bom(&String::from_utf8_lossy(bytes))),
            ));
        }
        headers
    }
}

#[cfg(test)]
mod tests {
    use super::directives;

    #[test]
    fn finds_every_spelling_of_an_include() {
        let text = "#include \"a b.h\"\r\n  #  include<c/d.h>\n#if __has_include( <e.h>)\n#inc\\\nlude \"f.h\"\n// we include \"g.h\"\n#include NAME";
        let named = |name: &str, quoted| Some((name.to_owned(), quoted));
        assert_eq!(
            directives(text),
            [
                named("a b.h", true),
                named("c/d.h", false),
                named("e.h", false),
                named("f.h", true),
                None
            ]
        );
    }
}
