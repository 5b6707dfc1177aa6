//! Carries messages between ranks, which may be processes, as files in the temporary folder.

use std::fs;
use std::path::PathBuf;

pub struct Mail {
    group: u128,
    rank: usize,
    /// For each rank, the messages to it so far, and those from it that have been asked for.
    counts: Vec<[u64; 2]>,
    /// What may still be on its way out.
    posted: Vec<PathBuf>,
}

impl Mail {
    pub fn new(group: u128, rank: usize, count: usize) -> Mail {
        Mail { group, rank, counts: vec![[0; 2]; count], posted: Vec::new() }
    }

    pub fn ranks(&self) -> std::ops::Range<usize> {
        0..self.counts.len()
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    fn next_name(&mut self, peer: usize, is_incoming: bool) -> PathBuf {
        let number = &mut self.counts[peer][usize::from(is_incoming)];
        *number += 1;
        let (from, to) = if is_incoming { (peer, self.rank) } else { (self.rank, peer) };
        std::env::temp_dir().join(format!("cuguard-sim-{:x}-{from}-{to}-{number}", self.group))
    }

    pub fn send(&mut self, to: usize, bytes: &[u8]) {
        let name = self.next_name(to, false);
        let draft = name.with_extension("draft");
        fs::write(&draft, bytes)
            .and_then(|()| fs::rename(draft, &name))
            .expect("a message is written");
        self.posted.retain(|it| it.exists());
        self.posted.push(name);
    }

    /// Where the next message from a rank will be.
    pub fn expect(&mut self, from: usize) -> PathBuf {
        self.next_name(from, true)
    }

    /// Loses what has not been received, as an abort may.
    pub fn withdraw(&mut self) {
        self.posted.drain(..).for_each(|name| drop(fs::remove_file(name)));
    }
}

/// The messages, once all have come.
pub fn collect(names: &[PathBuf]) -> Option<Vec<Vec<u8>>> {
    names.iter().all(|name| name.exists()).then_some(())?;
    let messages = names.iter().map(|name| fs::read(name).ok()).collect::<Option<_>>()?;
    names.iter().for_each(|name| drop(fs::remove_file(name)));
    Some(messages)
}
