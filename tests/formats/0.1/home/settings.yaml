agent-loop:
  maxParallelToolCalls: 4
