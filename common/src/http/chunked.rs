//! A body sent in chunks (RFC 9112, section 7.1):
//!
//! ```text
//! 5␍␊  hello␍␊  6;note␍␊  ␣world␍␊  0␍␊  Trailer: ignored␍␊  ␍␊
//! ```

use super::head::parse_digits;
use super::refusal::{LONGEST_BODY, LONGEST_HEAD, Refusal};

/// The longest size line or trailer.
const LONGEST_LINE: usize = 4 * 1024;

/// Gathers the body from its chunks, as they arrive.
#[derive(Debug, Default)]
pub(super) struct ChunkedBody {
    body: Vec<u8>,
    expecting: Expecting,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Expecting {
    #[default]
    Size,
    Data {
        left: usize,
    },
    EndOfData,
    Trailer {
        seen: usize,
    },
    Nothing,
}

impl ChunkedBody {
    /// Decodes what it can of `input`, and returns how many bytes that used.
    pub(super) fn decode(&mut self, input: &[u8]) -> Result<usize, Refusal> {
        let mut rest = input;
        while let Some(next) = self.step(&mut rest)? {
            self.expecting = next;
        }
        Ok(input.len() - rest.len())
    }

    /// The body, once its last chunk and trailers have been decoded.
    pub(super) fn finished(&self) -> Option<&[u8]> {
        if self.expecting == Expecting::Nothing { Some(&self.body) } else { None }
    }

    /// Takes one piece off `rest` and says what follows it, or `None` if the piece is not there.
    fn step(&mut self, rest: &mut &[u8]) -> Result<Option<Expecting>, Refusal> {
        if rest.is_empty() {
            return Ok(None);
        }
        match self.expecting {
            Expecting::Size => match take_line(rest)? {
                Some(line) => Ok(Some(self.after_size(line)?)),
                None => Ok(None),
            },
            Expecting::Data { left } => Ok(Some(self.take_data(rest, left))),
            Expecting::EndOfData => match *rest {
                [b'\r'] => Ok(None),
                [b'\r', b'\n', after @ ..] => {
                    *rest = after;
                    Ok(Some(Expecting::Size))
                }
                _ => {
                    Err(Refusal::malformed("a chunk must be as long as its size, then end in CRLF"))
                }
            },
            Expecting::Trailer { seen } => match take_line(rest)? {
                Some(line) => Ok(Some(after_trailer(line, seen)?)),
                None => Ok(None),
            },
            Expecting::Nothing => Ok(None),
        }
    }

    fn after_size(&self, line: &[u8]) -> Result<Expecting, Refusal> {
        let digits = match memchr::memchr(b';', line) {
            Some(extension) => line[..extension].trim_ascii_end(),
            None => line,
        };
        match parse_digits(digits, 16) {
            None => Err(Refusal::malformed("a chunk's size must be a hexadecimal number")),
            Some(0) => Ok(Expecting::Trailer { seen: 0 }),
            Some(size) if size > LONGEST_BODY - self.body.len() => Err(Refusal::BODY_TOO_LONG),
            Some(size) => Ok(Expecting::Data { left: size }),
        }
    }

    fn take_data(&mut self, rest: &mut &[u8], left: usize) -> Expecting {
        let (data, after) = rest.split_at(left.min(rest.len()));
        self.body.extend_from_slice(data);
        *rest = after;
        match left - data.len() {
            0 => Expecting::EndOfData,
            left => Expecting::Data { left },
        }
    }
}

fn after_trailer(line: &[u8], seen: usize) -> Result<Expecting, Refusal> {
    let name = line.iter().take_while(|&&byte| byte.is_ascii_graphic() && byte != b':').count();
    if line.is_empty() {
        Ok(Expecting::Nothing)
    } else if name == 0 || line.get(name) != Some(&b':') {
        Err(Refusal::malformed("a trailer must start with its name, then a colon"))
    } else if seen + line.len() > LONGEST_HEAD {
        Err(Refusal::new(431, "the trailers are longer than 32 KiB"))
    } else {
        Ok(Expecting::Trailer { seen: seen + line.len() })
    }
}

/// Takes a line off `rest`. Unlike the head's lines, it must end in CRLF.
fn take_line<'a>(rest: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Refusal> {
    let allowed = &rest[..rest.len().min(LONGEST_LINE)];
    let Some(newline) = memchr::memchr(b'\n', allowed) else {
        return match allowed.len() {
            LONGEST_LINE => Err(Refusal::malformed("a size line or trailer is longer than 4 KiB")),
            _ => Ok(None),
        };
    };
    let is_control = |byte: &u8| byte.is_ascii_control() && *byte != b'\t';
    match allowed[..newline].strip_suffix(b"\r") {
        Some(line) if !line.iter().any(is_control) => {
            *rest = &rest[newline + 1..];
            Ok(Some(line))
        }
        _ => Err(Refusal::malformed("a size line or trailer must be text that ends in CRLF")),
    }
}
