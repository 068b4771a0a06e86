//! Rust that is written in a page, and not quoted from the source, is compiled as a doctest.

macro_rules! illustrated {
    ($($module:ident: $page:literal),* $(,)?) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../../book/src/", $page))]
            mod $module {}
        )*
        /// A page with an illustration that is not listed here fails the build.
        pub(crate) const PAGES: &[&str] = &[$($page),*];
    };
}

illustrated! {
    framing: "part1/framing.md",
    across_threads: "part3/across-threads.md",
    primer: "part4/unsafe.md",
    safe_api: "part4/safe-api.md",
    runtime: "part4/runtime.md",
    channels: "part4/channels.md",
    cancelling: "part4/cancelling.md",
    functions: "part4/functions.md",
    executor: "part5/executor.md",
    own_project: "reference/own-project.md",
    stackless: "part5/stackless.md",
}
