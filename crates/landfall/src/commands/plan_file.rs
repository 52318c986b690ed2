//! The file of a saved plan. With a passphrase, it is in the format of [age](https://age-encryption.org).

use std::io::Write;
use std::path::Path;

use age::scrypt::{Identity, Recipient};
use age::secrecy::SecretString;
use landfall_engine::{Fault, SavedPlan};

const PASSPHRASE: &str = "LANDFALL_PLAN_PASSPHRASE";
const ENCRYPTED: &[u8] = b"age-encryption.org/";
/// scrypt's cost, and the most that is accepted, as in the `age` command. The library would derive both from this
/// machine's speed, and a slower or busier one would then refuse the plan.
const WORK_FACTOR: u8 = 18;
const MAX_WORK_FACTOR: u8 = 22;

/// Removes an earlier plan, which must not be taken for this one if this one fails.
pub(super) fn clear(path: &Path) -> Result<(), Fault> {
    passphrase()?;
    match std::fs::read(path) {
        Ok(bytes) if bytes.is_empty() || SavedPlan::from_bytes(&bytes).is_ok() || decode(path, &bytes).is_ok() => {
            if path.is_file() {
                std::fs::remove_file(path).map_err(|error| fault(path, error))
            } else {
                Ok(())
            }
        }
        Ok(bytes) if bytes.starts_with(ENCRYPTED) => {
            Err(fault(path, "it exists, and is not a plan with this passphrase")
                .with_hint("name another file, or delete it"))
        }
        Ok(_) => Err(fault(path, "it exists, and is not a saved plan").with_hint("name another file")),
        Err(_) => Ok(()),
    }
}

/// Only its owner can read the file.
pub(super) fn write(path: &Path, plan: &SavedPlan) -> Result<(), Fault> {
    let bytes = match passphrase()? {
        Some(secret) => {
            let mut recipient = Recipient::new(secret);
            recipient.set_work_factor(WORK_FACTOR);
            age::encrypt(&recipient, &plan.to_bytes()).map_err(|error| fault(path, error))?
        }
        None => plan.to_bytes(),
    };
    let save = || {
        let mut file = tempfile::NamedTempFile::new_in(Path::new(".").join(path.parent().unwrap_or(path)))?;
        file.write_all(&bytes)?;
        file.persist_noclobber(path).map(drop).map_err(std::io::Error::from)
    };
    save().map_err(|error| fault(path, format!("the plan cannot be saved: {error}")))
}

pub(super) fn read(path: &Path) -> Result<SavedPlan, Fault> {
    decode(path, &std::fs::read(path).map_err(|error| fault(path, format!("it cannot be read: {error}")))?)
}

fn decode(path: &Path, bytes: &[u8]) -> Result<SavedPlan, Fault> {
    let hint = format!("set {PASSPHRASE} as it was when the plan was saved");
    let plan = match (bytes.starts_with(ENCRYPTED), passphrase()?) {
        (true, Some(secret)) => {
            let wrong = |_| fault(path, "the passphrase is wrong, or the file is damaged").with_hint(hint);
            let mut identity = Identity::new(secret);
            identity.set_max_work_factor(MAX_WORK_FACTOR);
            SavedPlan::from_bytes(&age::decrypt(&identity, bytes).map_err(wrong)?)
        }
        (true, None) => return Err(fault(path, "it is encrypted").with_hint(hint)),
        // Otherwise anyone who can replace the file could have a plan of their own applied.
        (false, Some(_)) => return Err(fault(path, "it is not encrypted, and a passphrase is set").with_hint(hint)),
        (false, None) => SavedPlan::from_bytes(bytes),
    };
    plan.map_err(|fault| fault.in_file(path.display().to_string()))
}

/// A CI system passes a secret that does not exist as empty text.
fn passphrase() -> Result<Option<SecretString>, Fault> {
    match std::env::var(PASSPHRASE) {
        Err(std::env::VarError::NotPresent) => Ok(None),
        Ok(text) if !text.is_empty() => Ok(Some(text.into())),
        _ => {
            Err(Fault::new(format!("{PASSPHRASE} is empty, or is not text")).with_hint("give it a value, or unset it"))
        }
    }
}

fn fault(path: &Path, message: impl ToString) -> Fault {
    Fault::new(message.to_string()).in_file(path.display().to_string())
}
