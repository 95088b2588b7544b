//! One process's checkpoint files: each is whole or absent, and is checked when it is read.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::failure::Failure;

const MAGIC: &[u8; 8] = b"geomonCP";
/// The layout of the payloads that are written. Every version from 1 on is read.
const FORMAT_VERSION: u64 = 2;
/// The magic, then as little-endian words: version, process, sequence, the payload's length and its CRC-32.
const HEADER_BYTES: usize = 48;
const EXTENSION: &str = ".checkpoint";

/// A file's content, after its header.
#[derive(Debug, PartialEq)]
pub(crate) struct Payload {
    pub version: u64,
    pub bytes: Vec<u8>,
}

/// Files are named for their process, so that processes can share a folder.
#[derive(Debug)]
pub(crate) struct Store {
    folder: PathBuf,
    process: usize,
    /// The system releases it when the process ends, however that happens.
    _lock: File,
}

impl Store {
    pub(crate) fn open(folder: &Path, process: usize) -> Result<Self, Failure> {
        let failed = |error| cannot("use the checkpoint folder", folder, error);
        fs::create_dir_all(folder).map_err(failed)?;
        let lock = File::create(folder.join(format!("process-{process}.lock"))).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { folder: folder.to_owned(), process, _lock: lock }),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(Failure::Invalid(format!(
                "the checkpoint folder {} is in use by process {process} of a job that is still running",
                folder.display()
            ))),
        }
    }

    /// Once this returns, the checkpoint survives a power cut.
    pub(crate) fn save(&self, sequence: u64, payload: &[u8]) -> Result<(), Failure> {
        let path = self.path(sequence);
        let draft = self.folder.join(format!("process-{}.draft", self.process));
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&header(self.process, sequence, payload))?;
            file.write_all(payload)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            sync_folder(&self.folder)
        };
        write().map_err(|error| {
            // On a full disk, at least give the space back.
            fs::remove_file(&draft).ok();
            cannot("write the checkpoint", &path, error)
        })
    }

    /// The numbers of this process's checkpoints, in rising order.
    pub(crate) fn sequences(&self) -> Result<Vec<u64>, Failure> {
        let failed = |error| cannot("list the checkpoint folder", &self.folder, error);
        let mut sequences = Vec::new();
        for entry in fs::read_dir(&self.folder).map_err(failed)? {
            let path = entry.map_err(failed)?.path();
            let number = path.file_name().and_then(|name| name.to_str()?.strip_suffix(EXTENSION)?.rsplit('-').next());
            sequences.extend(number.and_then(|number| number.parse().ok()).filter(|&number| self.path(number) == path));
        }
        sequences.sort_unstable();
        Ok(sequences)
    }

    pub(crate) fn load(&self, sequence: u64) -> Result<Payload, Failure> {
        let path = self.path(sequence);
        let mut bytes = fs::read(&path).map_err(|error| cannot("read the checkpoint", &path, error))?;
        let version = check(&bytes, self.process, sequence).map_err(|problem| self.refusal(sequence, &problem))?;
        bytes.drain(..HEADER_BYTES);
        Ok(Payload { version, bytes })
    }

    pub(crate) fn discard_except(&self, keep: impl Fn(u64) -> bool) -> Result<(), Failure> {
        let mut old = self.sequences()?.into_iter().filter(|&sequence| !keep(sequence)).map(|s| self.path(s));
        old.try_for_each(|path| fs::remove_file(&path).map_err(|error| cannot("remove the checkpoint", &path, error)))
    }

    /// `problem` follows the checkpoint's name.
    pub(crate) fn refusal(&self, sequence: u64, problem: &str) -> Failure {
        Failure::Invalid(format!("the checkpoint {} {problem}", self.path(sequence).display()))
    }

    pub(crate) fn unusable(&self, sequence: u64, cause: &dyn std::fmt::Display) -> Failure {
        self.refusal(sequence, &format!("cannot be resumed: {cause}"))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, sequence: u64) -> PathBuf {
        self.folder.join(format!("process-{}-{sequence:08}{EXTENSION}", self.process))
    }
}

/// Makes the names in a folder durable. Only Unix can open a folder for that.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn cannot(action: &str, path: &Path, error: io::Error) -> Failure {
    Failure::Io(format!("cannot {action} {}: {error}", path.display()))
}

/// From version 2 on it covers the version too, so that damage cannot pass one version off as another.
fn checksum_of(version: u64, payload: &[u8]) -> u64 {
    let mut hasher = crc32fast::Hasher::new();
    if version > 1 {
        hasher.update(&version.to_le_bytes());
    }
    hasher.update(payload);
    hasher.finalize().into()
}

fn header(process: usize, sequence: u64, payload: &[u8]) -> Vec<u8> {
    let words = [FORMAT_VERSION, process as u64, sequence, payload.len() as u64, checksum_of(FORMAT_VERSION, payload)];
    MAGIC.iter().copied().chain(words.into_iter().flat_map(u64::to_le_bytes)).collect()
}

/// Gives the format version.
fn check(file: &[u8], process: usize, sequence: u64) -> Result<u64, String> {
    if !MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]) {
        return Err("is damaged, or is not one of geomon's".to_owned());
    }
    let Some((head, payload)) = file.split_first_chunk::<HEADER_BYTES>() else {
        return Err("is partial: it ends within its header".to_owned());
    };
    let words = head.as_chunks().0;
    let [version, writer, number, length, checksum] = [1, 2, 3, 4, 5].map(|word| u64::from_le_bytes(words[word]));
    if !(1..=FORMAT_VERSION).contains(&version) {
        Err(format!("has format version {version}, and this geomon reads versions 1 to {FORMAT_VERSION}"))
    } else if (writer, number) != (process as u64, sequence) {
        Err(format!("is damaged or renamed: it calls itself number {number} of process {writer}"))
    } else if (payload.len() as u64) < length {
        Err(format!("is partial: it has {} of its {length} bytes", payload.len()))
    } else if payload.len() as u64 != length || checksum_of(version, payload) != checksum {
        Err("is damaged: its length or checksum does not match".to_owned())
    } else {
        Ok(version)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Rng;

    use super::*;

    const VERSION_1: &[u8] =
        b"geomonCP\x01\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0\x26\x39\xf4\xcb\0\0\0\x00123456789";

    fn load_as_seventh(file: &[u8]) -> Result<Payload, Failure> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("process-2-00000007.checkpoint"), file).unwrap();
        Store::open(folder.path(), 2)?.load(7)
    }

    #[test]
    fn processes_share_a_folder_without_touching_each_other() {
        let folder = tempfile::tempdir().unwrap();
        let [first, other] = [1, 11].map(|process| Store::open(&folder.path().join("new"), process).unwrap());
        for sequence in [u64::MAX, 9, 10] {
            first.save(sequence, &sequence.to_le_bytes()).unwrap();
        }
        other.save(3, b"").unwrap();
        fs::write(folder.path().join("new/process-1.draft"), "left by a crash").unwrap();
        assert_eq!(first.sequences().unwrap(), [9, 10, u64::MAX]);

        first.discard_except(|sequence| [10].contains(&sequence)).unwrap();
        assert_eq!((first.sequences().unwrap(), other.sequences().unwrap()), (vec![10], vec![3]));
        assert_eq!(
            (first.load(10).unwrap().bytes, other.load(3).unwrap().bytes),
            (10u64.to_le_bytes().to_vec(), vec![])
        );
    }

    #[test]
    fn a_second_live_job_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let first = Store::open(folder.path(), 0).unwrap();
        assert!(Store::open(folder.path(), 0).unwrap_err().to_string().contains("still running"));
        drop(first);
        assert!(Store::open(folder.path(), 0).is_ok());
    }

    #[test]
    fn version_1_is_read_and_a_newer_or_partial_file_is_refused_by_name() {
        assert_eq!(load_as_seventh(VERSION_1).unwrap(), Payload { version: 1, bytes: b"123456789".into() });
        let newer = [&VERSION_1[..8], &[99], &VERSION_1[9..]].concat();
        for (file, problem) in [(&newer[..], "has format version 99"), (&VERSION_1[..50], "is partial")] {
            let Err(Failure::Invalid(message)) = load_as_seventh(file) else { panic!("not refused: {problem}") };
            assert!(message.contains(&format!("process-2-00000007.checkpoint {problem}")), "{message}");
        }
    }

    #[test]
    fn any_damage_is_noticed() {
        let mut rng = Rng::seed_from_u64(1);
        for _ in 0..5000 {
            let payload: Vec<u8> = (0..rng.random_range(0..100)).map(|_| rng.random()).collect();
            let mut file = [header(2, 7, &payload), payload].concat();
            assert_eq!(check(&file, 2, 7), Ok(FORMAT_VERSION));
            let at = rng.random_range(0..file.len());
            match rng.random_range(0..4) {
                0 => file[at] ^= rng.random_range(1..=255),
                1 => file.truncate(at),
                2 => drop(file.remove(at)),
                _ => file.insert(at, rng.random()),
            }
            assert!(check(&file, 2, 7).is_err(), "{file:?}");
        }
    }
}
