//! Picks what a kernel calls out of the PTX of CUDA's math functions.

use std::collections::BTreeSet;

/// Each definition follows a line with its name, and the definitions that it needs.
const LIBRARY: &str = include_str!("math.ptx");

pub(super) fn definitions(called: &BTreeSet<String>) -> String {
    if called.is_empty() {
        return String::new();
    }
    let mut chosen = Vec::new();
    for item in LIBRARY.rsplit("// ") {
        let Some((name, text)) = item.split_once('\n') else { continue };
        let name = name.trim_end();
        if called.contains(name) || chosen.iter().any(|user: &&str| user.contains(name)) {
            chosen.push(text);
        }
    }
    chosen.into_iter().rev().collect()
}
