- { id: tool-bash, name: '@deepseek-ai/dsh-tool-bash', disabled: !platform unix }
- id: budget
  config: { turn: { steps: !env [SHOP_STEPS, 30] }, session: { tokens: 2000000 } }
- { id: session-persistence-jsonl, config: { root: !home logs, compression: zstd } }
- { id: instructions, config: !cwd }
- { id: system-prompt, config: { persona: !!js process.env.SHOP_PERSONA ?? 'A clerk.' } }
- insert:
    - id: staging
      group: true
      inject: [tools]
      isolate: { llm: true, tokenMeter: staging }
      intercept: { shop: { level: 2 } }
      config:
        - { id: staging-llm, name: llm }
- { id: staging, insert: [{ id: staging-meter, name: token-meter }] }
