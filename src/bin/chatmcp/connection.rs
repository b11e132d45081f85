//! Chooses between Google Chat and the invented workspace of `--demo`.

use chatmcp::{ClientBuilder, testing::FakeChat};

/// A client of the fake works only while this value exists.
pub struct Connection {
    pub fake: Option<FakeChat>,
}

impl Connection {
    pub fn new(is_demo: bool) -> Self {
        Self { fake: is_demo.then(FakeChat::demo) }
    }

    /// Reads the credentials anew, with no request.
    pub fn create_builder(&self) -> chatmcp::Result<ClientBuilder> {
        match &self.fake {
            Some(fake) => Ok(fake.builder(&fake.demo_user())),
            None => ClientBuilder::from_env(),
        }
    }
}
