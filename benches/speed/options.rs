//! The command line: `speed [--rows FILE] [--list] [--refit] [--measured] [--no-fused-peers] [FILTER...]`.

use crate::failure::Result;

#[derive(Default)]
pub struct Options {
    /// Where to write the results for `compare.py`.
    pub rows: Option<String>,
    /// Only print the names of the selected cases.
    pub list: bool,
    /// Only measure the constants of the cost model.
    pub refit: bool,
    /// Add the side `cuguard-measured`, whose planning takes seconds for each case.
    pub measured: bool,
    pub no_fused_peers: bool,
    filters: Vec<String>,
}

/// A filter is a prefix of case names, or with a trailing `$` a whole name.
fn selects(filter: &str, name: &str) -> bool {
    filter.strip_suffix('$').map_or(name.starts_with(filter), |whole| name == whole)
}

impl Options {
    pub fn parse() -> Result<Self> {
        let (mut options, mut arguments) = (Self::default(), std::env::args().skip(1));
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--bench" => {}
                "--rows" => options.rows = Some(arguments.next().ok_or("--rows needs a file")?),
                "--list" => options.list = true,
                "--refit" => options.refit = true,
                "--measured" => options.measured = true,
                "--no-fused-peers" => options.no_fused_peers = true,
                _ => options.filters.push(argument),
            }
        }
        Ok(options)
    }

    pub fn select<T>(&self, mut cases: Vec<(String, T)>) -> Result<Vec<(String, T)>> {
        let filters = &self.filters;
        for filter in filters {
            if !cases.iter().any(|(name, _)| selects(filter, name)) {
                return Err(format!("no case matches `{filter}`").into());
            }
        }
        cases.retain(|(name, _)| filters.is_empty() || filters.iter().any(|it| selects(it, name)));
        Ok(cases)
    }
}
