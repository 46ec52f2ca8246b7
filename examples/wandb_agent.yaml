# A sweep run by W&B's own agent, in place of `lt-run sweep`. It needs a W&B login. Run these in the project's folder:
#   wandb sweep examples/wandb_agent.yaml
#   wandb agent ENTITY/PROJECT/SWEEP_ID        on as many machines as you like
program: lt-run
command:
  - ${program}
  - fit
  - --config=configs/textcnn.yaml
  - --data.dataset=trec
  - --test=false
  - ${args}
method: bayes
run_cap: 20
metric:
  name: best_val_accuracy
  goal: maximize
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.3, max: 3.0}
  model.dropout: {distribution: uniform, min: 0.1, max: 0.7}
  model.filters: {values: [50, 100, 200]}
  model.widths: {values: [[3, 4, 5], [2, 3, 4]]}
