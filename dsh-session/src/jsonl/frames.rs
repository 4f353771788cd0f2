//! The zstd frames of a compressed log. A context lives for one page or one batch.

use dsh_core::Error;

/// Begins every frame.
pub(super) const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

#[cfg(not(feature = "zstd"))]
pub(super) use absent::{Decoder, Encoder};
#[cfg(feature = "zstd")]
pub(super) use present::{Decoder, Encoder};

/// Fails unless this build can read and write frames.
pub(super) fn require() -> Result<(), Error> {
    match cfg!(feature = "zstd") {
        true => Ok(()),
        false => Err(missing()),
    }
}

fn missing() -> Error {
    let message = "compressed logs need the cargo feature `zstd`, which this program lacks";
    Error::new(crate::code::SESSION_UNSUPPORTED, message)
}

#[cfg(feature = "zstd")]
mod present {
    use std::io::{self, BufRead, Read};

    use dsh_core::Error;
    use zstd::bulk::Compressor;
    use zstd::stream::raw::{self, CParameter, InBuffer, Operation, OutBuffer};

    use super::MAGIC;
    use crate::code;
    use crate::code::corrupt;

    /// Room for the longest line after a page of others.
    const MAX_FRAME_BYTES: usize = 2 * crate::limits::MAX_LINE_BYTES;
    const MIN_GROWTH: usize = 16 * 1024;

    fn failed(error: io::Error) -> Error {
        Error::from(error).with_code(code::STORE_FAILED)
    }

    pub(in crate::jsonl) struct Encoder(Compressor<'static>);

    impl Encoder {
        pub(in crate::jsonl) fn new() -> Result<Self, Error> {
            let mut context = Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL).map_err(failed)?;
            context.set_parameter(CParameter::ChecksumFlag(true)).map_err(failed)?;
            Ok(Self(context))
        }

        pub(in crate::jsonl) fn frame(&mut self, lines: &[u8]) -> Result<Vec<u8>, Error> {
            self.0.compress(lines).map_err(failed)
        }
    }

    pub(in crate::jsonl) struct Decoder(raw::Decoder<'static>);

    impl Decoder {
        pub(in crate::jsonl) fn new() -> Result<Self, Error> {
            raw::Decoder::new().map(Self).map_err(failed)
        }

        /// Decodes the next frame into `text`, and gives its stored size. `None` if the input
        /// ends first, with `text` holding what there was.
        pub(in crate::jsonl) fn frame(
            &mut self,
            input: &mut impl BufRead,
            text: &mut Vec<u8>,
        ) -> Result<Option<u64>, Error> {
            let mut magic = Vec::with_capacity(MAGIC.len());
            match input.take(MAGIC.len() as u64).read_to_end(&mut magic).map_err(failed)? {
                0..4 => return Ok(None),
                _ if magic != MAGIC => return Err(corrupt("no zstd frame begins here")),
                _ => {}
            }
            let (mut input, mut size) = (magic.as_slice().chain(input), 0);
            loop {
                if text.len() == text.capacity() {
                    let room = MAX_FRAME_BYTES + 1 - text.len();
                    text.reserve_exact(text.len().max(MIN_GROWTH).min(room));
                }
                let before = text.len();
                let mut source = InBuffer::around(input.fill_buf().map_err(failed)?);
                let wanted = self.0.run(&mut source, &mut OutBuffer::around_pos(text, before));
                let wanted =
                    wanted.map_err(|error| corrupt(format_args!("a frame is damaged: {error}")))?;
                let (used, at_end) = (source.pos(), source.src.is_empty());
                input.consume(used);
                size += used as u64;
                if text.len() > MAX_FRAME_BYTES {
                    return Err(corrupt("a frame decompresses to more than 256 MiB"));
                } else if wanted == 0 {
                    return Ok(Some(size));
                } else if at_end && text.len() == before {
                    return Ok(None);
                }
            }
        }
    }
}

/// Types without values: each constructor names the missing feature.
#[cfg(not(feature = "zstd"))]
mod absent {
    use dsh_core::Error;

    pub(in crate::jsonl) enum Decoder {}

    impl Decoder {
        pub(in crate::jsonl) fn new() -> Result<Self, Error> {
            Err(super::missing())
        }

        pub(in crate::jsonl) fn frame(
            &mut self,
            _: &mut impl std::io::BufRead,
            _: &mut Vec<u8>,
        ) -> Result<Option<u64>, Error> {
            match *self {}
        }
    }

    pub(in crate::jsonl) enum Encoder {}

    impl Encoder {
        pub(in crate::jsonl) fn new() -> Result<Self, Error> {
            Err(super::missing())
        }

        pub(in crate::jsonl) fn frame(&mut self, _: &[u8]) -> Result<Vec<u8>, Error> {
            match *self {}
        }
    }
}
