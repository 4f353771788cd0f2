use std::sync::Arc;

use dsh_core::Error;
use dsh_workspace::subprocess::{Process, ProcessOptions, ProcessOutput, RunLimits};
use dsh_workspace::{Fs, Shell, Subprocess, conformance};

use crate::support::Workspace;

#[tokio::test]
async fn the_local_providers_conform() -> Result<(), Error> {
    let ws = Workspace::new().await;
    conformance::check_fs(&*ws.cx().require::<dyn Fs>()?, ws.root(), None).await?;
    let ws = Workspace::new().await;
    conformance::check_subprocess(&*ws.cx().require::<dyn Subprocess>()?, ws.root(), None).await?;
    conformance::check_shell(&*ws.cx().require::<dyn Shell>()?, ws.root(), None).await
}

struct DropsVariables(Arc<dyn Shell>);

#[async_trait::async_trait]
impl Shell for DropsVariables {
    fn language(&self) -> &str {
        self.0.language()
    }

    async fn start(&self, command: &str, options: ProcessOptions) -> Result<Process, Error> {
        self.0.start(command, options).await
    }

    async fn run(
        &self,
        command: &str,
        mut options: ProcessOptions,
        limits: RunLimits,
    ) -> Result<ProcessOutput, Error> {
        options.env.clear();
        self.0.run(command, options, limits).await
    }
}

#[tokio::test]
async fn a_faulty_provider_is_told_which_promise_it_breaks() {
    let ws = Workspace::new().await;
    let faulty = DropsVariables(ws.cx().require().unwrap());
    let error = conformance::check_shell(&faulty, ws.root(), None).await.unwrap_err();
    assert_eq!(error.code(), dsh_core::code::NOT_CONFORMANT);
    assert!(error.message().contains("explicit variables are passed"));
}
