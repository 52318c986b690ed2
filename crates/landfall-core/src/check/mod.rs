//! Input validation, before anything is written.

mod duplicates;
mod kinds;
mod refusal;
mod schema;
mod shape;

pub use self::duplicates::drop_duplicates;
pub use self::kinds::{unknown_kind, usual_api_version};
pub use self::refusal::{Conflict, Refusal, is_already_allocated, is_immutable_field_error, is_unknown_field};
pub use self::schema::schema_faults;
pub use self::shape::{namespace_fault, shape_faults};
