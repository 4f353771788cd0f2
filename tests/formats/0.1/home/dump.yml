- insert:
    # == spine
    - id: llm
      name: llm
    - id: session
      name: session
    - id: tools
      name: tools
    # == spine, changed by headless, $DSH_HOME/profiles/shop/cordis.patch.yml
    - id: system-prompt
      name: system-prompt
      config:
        persona: !<tag:yaml.org,2002:js> process.env.SHOP_PERSONA ?? 'A clerk.'
    # == spine, changed by $DSH_HOME/profiles/shop/cordis.patch.yml
    - id: instructions
      name: instructions
      config: !cwd null
    # == spine
    - id: agent
      name: agent
    # == spine, changed by $DSH_HOME/settings.yaml
    - id: agent-loop
      name: agent-loop
      config:
        maxParallelToolCalls: 4
    # == spine
    - id: agent-default-model
      name: agent-default-model
      config:
        provider: deepseek-official
        model: deepseek-flash
    - id: llm-deepseek
      name: llm-deepseek
    - id: llm-presets
      name: llm-presets
    - id: llm-retry
      name: llm-retry
    - id: llm-cache-trace
      name: llm-cache-trace
    # == spine, changed by base, $DSH_HOME/profiles/shop/cordis.patch.yml
    - id: session-persistence-jsonl
      name: session-persistence-jsonl
      disabled: false
      config:
        root: !home logs
        compression: zstd
    # == spine
    - id: session-checkpoint-policy
      name: session-checkpoint-policy
    - id: timeout-policy
      name: timeout-policy
    - id: approval
      name: approval
    - id: approval-parking
      name: approval-parking
    # == spine, changed by $DSH_HOME/profiles/shop/cordis.patch.yml
    - id: budget
      name: budget
      config:
        turn:
          steps: !env
            - SHOP_STEPS
            - 30
        session:
          tokens: 2000000
    # == spine, changed by base, headless
    - id: hmr
      name: hmr
      disabled: true
    # == base
    - id: session-persistence-sqlite
      name: session-persistence-sqlite
      disabled: true
    - id: session-title
      name: session-title
    # == base, changed by headless
    - id: session-title-llm
      name: session-title-llm
      disabled: true
    # == base
    - id: attachment-local
      name: attachment-local
    - id: session-query-sqlite
      name: session-query-sqlite
    - id: tool-session-query
      name: tool-session-query
      disabled: true
    - id: sandbox
      name: sandbox
    - id: sandbox-policy
      name: sandbox-policy
    - id: permission
      name: permission
      config:
        defaultPreset: !env DSH_PERMISSION_MODE
    - id: approval-rules
      name: approval-rules
    - id: local-world
      name: cordis:group
      group: true
      config:
      - id: fs-sandbox
        name: fs-local
      - id: subprocess
        name: subprocess
      - id: spill-local
        name: spill-local
    - id: remote-world
      name: remote-world
      disabled: true
    - id: fs-observation-policy
      name: fs-observation-policy
    - id: fs-checkpoints
      name: fs-checkpoints
    - id: tool-fs
      name: tool-fs
    - id: tool-fs-search
      name: tool-fs-search
    - id: tool-str-replace-editor
      name: tool-str-replace-editor
    - id: spill-policy
      name: spill-policy
      config:
        maxInlineBytes: 50000
    - id: bash-sandbox
      name: bash-local
      disabled: !platform windows
      config:
        timeoutMs: 60000
    # == base, changed by $DSH_HOME/profiles/shop/cordis.patch.yml
    - id: tool-bash
      name: tool-bash
      disabled: !platform unix
    # == base
    - id: pwsh-sandbox
      name: pwsh-local
      disabled: !platform unix
    - id: tool-pwsh
      name: tool-pwsh
      disabled: !platform unix
    - id: jobs
      name: jobs
    - id: tool-jobs
      name: tool-jobs
    - id: terminal
      name: terminal
      disabled: true
    - id: terminal-shell
      name: terminal-shell
      disabled: true
    - id: tool-terminal
      name: tool-terminal
      disabled: true
    - id: tool-bash-persistent
      name: tool-bash-persistent
      disabled: true
    - id: tool-pwsh-persistent
      name: tool-pwsh-persistent
      disabled: true
    - id: lsp
      name: lsp
      disabled: true
    - id: lsp-stdio
      name: lsp-stdio
      disabled: true
    - id: tool-lsp
      name: tool-lsp
      disabled: true
    - id: web
      name: web
      config:
        searchProvider: deepseek-official
    - id: web-search-deepseek
      name: web-search-deepseek
    - id: web-search-exa
      name: web-search-exa
      disabled: true
    - id: web-search-perplexity
      name: web-search-perplexity
      disabled: true
    - id: web-fetch-http
      name: web-fetch-http
    - id: tool-web
      name: tool-web
      config:
        searchTimeoutMs: 60000
    - id: token-meter
      name: token-meter
    - id: tool-result-pruner
      name: tool-result-pruner
    - id: compaction-basic
      name: compaction-basic
    - id: agent-instructions
      name: agent-instructions
    - id: skill
      name: skill
    - id: skill-filesystem
      name: skill-filesystem
    - id: tool-skill
      name: tool-skill
    - id: repeat-tool-reminder
      name: repeat-tool-reminder
    - id: time-context
      name: time-context
    - id: memory-sqlite
      name: memory-sqlite
    - id: memory
      name: memory
    - id: tool-memory
      name: tool-memory
    - id: memory-extract
      name: memory-extract
      disabled: true
    - id: commands
      name: commands
    - id: command-compact
      name: command-compact
    - id: command-feedback
      name: command-feedback
    - id: command-permission
      name: command-permission
    - id: user-questions
      name: user-questions
    # == base, changed by headless
    - id: tool-ask-user
      name: tool-ask-user
      disabled: true
    # == base
    - id: tool-todo
      name: tool-todo
    - id: plan-mode
      name: plan-mode
    - id: agent-presets
      name: agent-presets
    - id: agent-default-preset
      name: agent-default-preset
    - id: settings
      name: settings
    - id: credentials
      name: credentials
    - id: session-telemetry-otel
      name: session-telemetry-otel
      config:
        mode: !env
          - DSH_TELEMETRY_MODE
          - DISABLED
        exporter:
          url: !env DSH_TELEMETRY_OTLP_URL
    - id: subagent
      name: subagent
    - id: tool-subagent
      name: tool-subagent
      config:
        provider: spawn
        backgroundMode: continuable
    - id: tool-subagent-fork
      name: tool-subagent
      config:
        provider: fork
        toolName: subagent_fork
    - id: tool-subagent-control
      name: tool-subagent-control
    - id: agent-team
      name: agent-team
      disabled: true
    - id: tool-agent-team
      name: tool-agent-team
      disabled: true
    - id: goal
      name: goal
    - id: goal-round-driver
      name: goal-round-driver
    - id: tool-goal
      name: tool-goal
    - id: command-goal
      name: command-goal
    - id: schedule
      name: schedule
      disabled: true
    - id: workflow-worker-thread
      name: workflow-worker-thread
    - id: tool-workflow
      name: tool-workflow
    - id: tool-ralph
      name: tool-ralph
      config:
        maxRounds: 64
    - id: script-plugins
      name: script-plugins
    - id: script-project
      name: script-project
    - id: trust
      name: trust
    # == mcp-client
    - id: mcp-servers
      name: mcp-servers
      config:
        path: null
    - id: mcp-project
      name: mcp-project
    # == hooks
    - id: hooks-project
      name: hooks-project
      config:
        defaultTimeoutMs: 600000
        stderrSummaryMaxChars: 500
        maxStopBlocks: 8
    # == $DSH_HOME/profiles/shop/cordis.patch.yml
    - id: staging
      name: cordis:group
      group: true
      inject:
      - tools
      isolate:
        llm: true
        tokenMeter: staging
      intercept:
        shop:
          level: 2
      config:
      - id: staging-llm
        name: llm
      - id: staging-meter
        name: token-meter
