//! Deciding what to send, and in which order.

mod exported;
mod groundwork;
mod ownership;
mod replicas;
mod wave;

pub use self::exported::{is_same_content, strip_server_fields};
pub use self::groundwork::groundwork;
pub use self::ownership::{MANAGER, is_kubectl};
pub use self::replicas::{is_scalable, leave_replicas_to_autoscaler, would_change_replicas};
pub use self::wave::Wave;
