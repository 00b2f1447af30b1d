//! Compiled kernels on disk. No failure here is an error: it costs a recompile.
//!
//! An entry is a file named after its key, holding a SHA-256 of the key and the image, and then the image.

use std::fs::{self, DirBuilder, Metadata, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, process};

use sha2::{Digest, Sha256};

const DIGEST_BYTES: usize = 32;

/// A digest of everything that decides an image.
pub struct Key([u8; DIGEST_BYTES]);

impl Key {
    pub fn of(parts: &[&str]) -> Key {
        let add = |digest: Sha256, part: &&str| digest.chain_update(part.len().to_le_bytes()).chain_update(part);
        Key(parts.iter().fold(Sha256::new(), add).finalize().into())
    }

    fn file_name(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).chain([".kernel".into()]).collect()
    }

    fn checksum(&self, image: &[u8]) -> [u8; DIGEST_BYTES] {
        Sha256::new().chain_update(self.0).chain_update(image).finalize().into()
    }
}

pub struct DiskCache(PathBuf);

/// What another user can write could be their code.
fn is_ours_alone(metadata: &Metadata) -> bool {
    // SAFETY: `geteuid` has no conditions.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

impl DiskCache {
    /// `CUMO_CACHE_DIR`, or `~/.cumo/kernel_cache`.
    pub fn directory() -> Option<PathBuf> {
        let chosen = env::var_os("CUMO_CACHE_DIR").filter(|path| !path.is_empty()).map(PathBuf::from);
        chosen.or_else(|| Some(env::home_dir()?.join(".cumo/kernel_cache")))
    }

    pub fn from_environment() -> Option<DiskCache> {
        DiskCache::open(DiskCache::directory()?)
    }

    /// Makes the directory if need be. `None` unless it is this user's and no one else can write to it.
    pub fn open(directory: PathBuf) -> Option<DiskCache> {
        DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
        is_ours_alone(&fs::metadata(&directory).ok()?).then_some(DiskCache(directory))
    }

    pub fn read(&self, key: &Key) -> Option<Vec<u8>> {
        // The open file is checked too, since the directory could have been swapped; a pipe must not hold us up.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let mut file = OpenOptions::new().read(true).custom_flags(flags).open(self.0.join(key.file_name())).ok()?;
        file.metadata().ok().filter(|metadata| metadata.is_file() && is_ours_alone(metadata))?;
        let (mut checksum, mut image) = ([0; DIGEST_BYTES], Vec::new());
        file.read_exact(&mut checksum).ok()?;
        file.read_to_end(&mut image).ok()?;
        (checksum == key.checksum(&image)).then_some(image)
    }

    /// Readers see the old entry or the whole new one.
    pub fn write(&self, key: &Key, image: &[u8]) {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let name = key.file_name();
        let draft = self.0.join(format!("{name}.{}-{}", process::id(), SERIAL.fetch_add(1, Ordering::Relaxed)));
        let Ok(mut file) = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft) else { return };
        let written = file.write_all(&key.checksum(image)).and_then(|()| file.write_all(image));
        if written.and_then(|()| fs::rename(&draft, self.0.join(name))).is_err() {
            let _ = fs::remove_file(draft);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn with_cache(name: &str, test: impl FnOnce(&DiskCache, &Key)) {
        let root = env::temp_dir().join(format!("cumo-cache-{name}-{}", process::id()));
        test(&DiskCache::open(root.join("kernels")).unwrap(), &Key::of(&["source"]));
        fs::remove_dir_all(root).unwrap();
    }

    #[test]
    fn an_entry_comes_back_under_its_own_key_only() {
        with_cache("keys", |cache, key| {
            assert_eq!(fs::metadata(&cache.0).unwrap().mode() & 0o777, 0o700);
            assert_eq!(cache.read(key), None);
            cache.write(key, b"image");
            assert_eq!(cache.read(key).unwrap(), b"image");
            let other = Key::of(&["sour", "ce"]);
            fs::copy(cache.0.join(key.file_name()), cache.0.join(other.file_name())).unwrap();
            assert_eq!(cache.read(&other), None);
        });
    }

    #[test]
    fn a_damaged_entry_is_a_miss_and_can_be_replaced() {
        with_cache("damage", |cache, key| {
            let path = cache.0.join(key.file_name());
            for len in [0, 10, DIGEST_BYTES, DIGEST_BYTES + 4] {
                cache.write(key, b"image");
                assert!(cache.read(key).is_some());
                OpenOptions::new().write(true).open(&path).unwrap().set_len(len as u64).unwrap();
                assert_eq!(cache.read(key), None);
            }
        });
    }

    #[test]
    fn what_others_can_write_is_ignored() {
        with_cache("modes", |cache, key| {
            cache.write(key, b"image");
            fs::set_permissions(cache.0.join(key.file_name()), fs::Permissions::from_mode(0o666)).unwrap();
            assert_eq!(cache.read(key), None);
            fs::set_permissions(&cache.0, fs::Permissions::from_mode(0o770)).unwrap();
            assert!(DiskCache::open(cache.0.clone()).is_none());
        });
    }

    /// Files in the way stop root too, which permissions would not.
    #[test]
    fn what_cannot_be_written_is_a_miss_and_leaves_no_draft() {
        with_cache("unwritable", |cache, key| {
            fs::create_dir(cache.0.join(key.file_name())).unwrap();
            cache.write(key, b"image");
            assert_eq!((cache.read(key), fs::read_dir(&cache.0).unwrap().count()), (None, 1));
            fs::remove_dir_all(&cache.0).unwrap();
            fs::write(&cache.0, "").unwrap();
            cache.write(key, b"image");
            assert_eq!(cache.read(key), None);
            assert!(DiskCache::open(cache.0.join("kernels")).is_none());
        });
    }

    #[test]
    fn concurrent_writers_leave_one_whole_entry() {
        with_cache("threads", |cache, key| {
            std::thread::scope(|scope| {
                for byte in 0..4 {
                    scope.spawn(move || {
                        for _ in 0..20 {
                            cache.write(key, &[byte; 10_000]);
                            assert_eq!(cache.read(key).unwrap().len(), 10_000);
                        }
                    });
                }
            });
            assert_eq!(fs::read_dir(&cache.0).unwrap().count(), 1);
        });
    }
}
