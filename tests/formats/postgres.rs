//! The same conversation in PostgreSQL, kept as a dump.

#[path = "../../plugins/dsh-postgres/tests/it/server.rs"]
#[allow(dead_code, reason = "the store's own tests use the rest")]
mod server;

use std::fs;

use dsh_prelude::postgres::{PostgresAttachmentsPlugin, PostgresConfig, PostgresPlugin};
use dsh_prelude::{Bundle, Environment};

use self::server::Server;
use crate::{pins, sessions};

const DUMP: &str = "dump.sql";

fn store(server: &Server) -> sessions::Store {
    let sessions = Bundle::new("test").mount(PostgresPlugin, PostgresConfig::default());
    let environment = Environment::empty().with_var("DSH_POSTGRES_URL", server.url());
    (sessions.mount(PostgresAttachmentsPlugin, PostgresConfig::default()), environment)
}

#[tokio::test]
#[ignore = "needs PostgreSQL's initdb, postgres, pg_dump and psql on PATH"]
async fn a_postgres_store_opens() {
    pins::each(
        "postgres",
        async |folder| {
            let server = Server::start();
            sessions::write(store(&server)).await;
            server.shell(&format!("pg_dump --no-owner -f {DUMP} {}", server.url()));
            fs::copy(server.path(DUMP), folder.join(DUMP)).unwrap();
        },
        async |folder| {
            let server = Server::start();
            fs::write(server.path(DUMP), fs::read(folder.join(DUMP)).unwrap()).unwrap();
            server.shell(&format!("psql -v ON_ERROR_STOP=1 -f {DUMP} {}", server.url()));
            sessions::check(store(&server)).await;
        },
    )
    .await;
}
