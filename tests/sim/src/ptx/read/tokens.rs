//! Splits PTX into tokens, and reads literals.

use crate::ptx::types::Type;

/// Why a module cannot be loaded, and the offset in its text.
pub struct Error {
    pub at: u32,
    pub reason: String,
}

pub type Parsed<T = ()> = Result<T, Box<Error>>;

pub fn line_number(text: &str, at: u32) -> usize {
    1 + text.as_bytes()[..at as usize].iter().filter(|&&byte| byte == b'\n').count()
}

/// The number and the text of the line around an offset.
pub fn quote_line(text: &str, at: u32) -> String {
    let number = line_number(text, at);
    let words: Vec<_> = text.lines().nth(number - 1).unwrap_or("").split_whitespace().collect();
    format!("line {number} (`{:.120}`)", words.join(" "))
}

static IN_WORD: [bool; 256] = {
    let (mut table, mut index) = ([true; 256], 0);
    while index < 128 {
        let byte = index as u8;
        table[index] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.');
        index += 1;
    }
    table
};

fn word_end(bytes: &[u8], start: usize) -> usize {
    let (first, mut end) = (bytes[start], start + 1);
    loop {
        match bytes[end..] {
            // Directives may be written without spaces, as in `.ptr.global`.
            [b'.', ..] if first == b'.' => return end,
            [byte, ..] if IN_WORD[usize::from(byte)] => end += 1,
            [b':', b':', ..] => end += 2,
            [b'+' | b'-', ..]
                if bytes[end - 1] | 0x20 == b'e' && is_decimal(&bytes[start..end - 1]) =>
            {
                end += 1;
            }
            _ => return end,
        }
    }
}

fn is_decimal(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.')
}

/// Where each word, string and punctuation mark starts and ends.
pub fn tokenise(text: &str) -> Vec<[u32; 2]> {
    let (bytes, mut start) = (text.as_bytes(), 0);
    let mut tokens = Vec::with_capacity(text.len() / 3);
    let after = |from: usize, mark: &str| {
        text[from..].find(mark).map_or(text.len(), |found| from + found + mark.len())
    };
    loop {
        let (end, is_token) = match bytes[start..] {
            [] => return tokens,
            [b' ' | b'\t' | b'\r' | b'\n', ..] => (start + 1, false),
            [b'/', b'/', ..] => (after(start, "\n"), false),
            [b'/', b'*', ..] => (after(start + 2, "*/"), false),
            [b'"', ..] => (after(start + 1, "\""), true),
            [byte, ..] if IN_WORD[usize::from(byte)] => (word_end(bytes, start), true),
            _ => (start + 1, true),
        };
        if is_token {
            tokens.push([start as u32, end as u32]);
        }
        start = end;
    }
}

/// A place in the tokens. Past the last one, it yields empty text.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a str,
    tokens: &'a [[u32; 2]],
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, tokens: &'a [[u32; 2]]) -> Self {
        Cursor { text, tokens }
    }

    #[inline]
    pub fn at(&self) -> u32 {
        self.tokens.first().map_or(self.text.len() as u32, |token| token[0])
    }

    #[inline]
    pub fn peek(&self) -> &'a str {
        self.tokens.first().map_or("", |&[start, end]| &self.text[start as usize..end as usize])
    }

    #[inline]
    pub fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.tokens = self.tokens.get(1..).unwrap_or_default();
        token
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.tokens = &self.tokens[1..];
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { self.unexpected(&format!("`{token}`")) }
    }

    pub fn fail<T>(&self, reason: impl Into<String>) -> Parsed<T> {
        Err(Box::new(Error { at: self.at(), reason: reason.into() }))
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Parsed<T> {
        match self.peek() {
            "" => self.fail(format!("syntax error: expected {wanted} before the end")),
            found => self.fail(format!("syntax error: expected {wanted}, not `{found:.40}`")),
        }
    }

    pub fn skip_past(&mut self, token: &str) -> Parsed {
        while self.peek() != token && !self.take().is_empty() {}
        self.expect(token)
    }

    pub fn skip_line(&mut self) {
        let at = self.at() as usize;
        let end = self.text[at..].find('\n').map_or(self.text.len(), |len| at + len);
        while (self.at() as usize) < end {
            self.take();
        }
    }

    /// Skips from an opening brace to just after its partner.
    pub fn skip_block(&mut self) -> Parsed {
        self.expect("{")?;
        let mut depth = 1;
        let last = self.tokens.iter().position(|token| {
            let byte = self.text.as_bytes()[token[0] as usize];
            depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            depth == 0
        });
        let Some(last) = last else { return self.fail("syntax error: this block never ends") };
        self.tokens = &self.tokens[last + 1..];
        Ok(())
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        match self.peek().as_bytes() {
            [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%', ..] => Ok(self.take()),
            _ => self.unexpected("a name"),
        }
    }

    pub fn is_at_literal(&self) -> bool {
        matches!(self.peek().as_bytes(), [b'-' | b'0'..=b'9', ..])
    }

    /// A size, a count or an alignment.
    pub fn count(&mut self) -> Parsed<usize> {
        let start = *self;
        let count = u32::try_from(self.literal(Type::U64)?);
        count.map(|count| count as usize).or_else(|_| start.unexpected("a 32-bit count"))
    }

    /// The bits of a literal, as a value of the given type.
    pub fn literal(&mut self, ty: Type) -> Parsed<u64> {
        let negative = self.eat("-");
        let Some(bits) = literal_bits(self.peek(), negative, ty) else {
            return self.unexpected(if ty.is_float() { "a float" } else { "an integer" });
        };
        self.take();
        Ok(bits)
    }
}

fn literal_bits(token: &str, negative: bool, ty: Type) -> Option<u64> {
    let integer = |digits: &str, radix| {
        let value = u64::from_str_radix(digits.trim_end_matches('U'), radix).ok()?;
        let value = if negative { value.wrapping_neg() } else { value };
        (!ty.is_float()).then_some(if ty == Type::PRED { (value != 0).into() } else { value })
    };
    let float = |value: f64| match (if negative { -value } else { value }, ty.bits) {
        (value, 32) => Some((value as f32).to_bits().into()),
        (value, 64) => Some(value.to_bits()),
        _ => None,
    };
    match token.as_bytes() {
        [b'0', b'f' | b'F', ..] => match u32::from_str_radix(&token[2..], 16).ok()? {
            bits if ty.bits == 32 => Some((bits ^ u32::from(negative) << 31).into()),
            bits => float(f32::from_bits(bits).into()),
        },
        [b'0', b'd' | b'D', ..] => {
            float(f64::from_bits(u64::from_str_radix(&token[2..], 16).ok()?))
        }
        [b'0', b'x' | b'X', ..] => integer(&token[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&token[2..], 2),
        bytes if bytes.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) => {
            float(token.parse().ok()?)
        }
        [b'0', ..] => integer(token, 8),
        _ => integer(token, 10),
    }
}
