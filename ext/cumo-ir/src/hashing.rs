//! A fast hash for keys that we make ourselves, and that no adversary chooses.

use std::hash::{BuildHasherDefault, Hasher};

pub type QuickHash = BuildHasherDefault<QuickHasher>;

#[derive(Default)]
pub struct QuickHasher(u64);

macro_rules! words {
    ($($method:ident: $type:ty),+) => {$(
        #[inline]
        fn $method(&mut self, value: $type) {
            self.0 = (self.0.rotate_left(26) ^ value as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    )+};
}

impl Hasher for QuickHasher {
    words!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_usize: usize);

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|word| self.write_u64(u64::from_ne_bytes(*word)));
        rest.iter().for_each(|&byte| self.write_u8(byte));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }
}
