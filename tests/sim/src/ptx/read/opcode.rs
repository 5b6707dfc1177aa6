//! An instruction's name and modifiers, such as `cvt.rn.f32.u64`.

use crate::ptx::types::Type;

/// Decoding takes the modifiers that it understands, so any that are left are not implemented.
pub struct Opcode<'a> {
    pub name: &'a str,
    modifiers: Vec<&'a str>,
}

impl<'a> Opcode<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut words = text.split('.');
        Opcode { name: words.next().unwrap_or_default(), modifiers: words.collect() }
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take_with<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let mut modifiers = self.modifiers.iter().enumerate();
        let (index, found) = modifiers.find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn take_one_of(&mut self, words: &[&'static str]) -> Option<&'static str> {
        self.take_with(|word| words.iter().copied().find(|known| *known == word))
    }

    pub fn take(&mut self, word: &'static str) -> bool {
        self.take_one_of(&[word]).is_some()
    }

    pub fn take_type(&mut self) -> Option<Type> {
        self.take_with(Type::named)
    }

    pub fn ignore(&mut self, ignored: impl Fn(&str) -> bool) {
        self.modifiers.retain(|word| !ignored(word));
    }

    pub fn is_used_up(&self) -> bool {
        self.modifiers.is_empty()
    }
}
