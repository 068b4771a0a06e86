pub mod channel;
pub mod coroutine;
pub mod line;
pub mod mutex;
pub mod ring;
pub mod runtime;
pub mod stack;
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
pub mod switch;
