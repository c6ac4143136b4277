/* Fits a line to four points by gradient descent, on libjostle's tensors and tape.
 *
 *   cc fit_line.c $(pkg-config --cflags --libs jostle) -o fit_line
 */
#include <jostle.h>
#include <stdio.h>

enum { POINTS = 4, STEPS = 300 };
static const float RATE = 0.1F;

/* A column of x, and a column of ones for the intercept. */
static const float INPUTS[POINTS][2] = {{0, 1}, {1, 1}, {2, 1}, {3, 1}};
static const float OUTPUTS[POINTS] = {-2, 1, 4, 7};

/* JO_SCOPED releases a tensor when its variable leaves scope, and JO_TRY returns any failure. */
static jo_status descend(float line[2], jo_tensor *inputs, jo_tensor *outputs) {
  JO_SCOPED jo_tensor *weights = NULL, *predicted = NULL, *error = NULL, *squared = NULL,
                      *loss = NULL;
  JO_TRY(jo_tensor_from_host(&weights, jo_device_cpu(), JO_F32, JO_MATRIX(2, 1), line));
  JO_TRY(jo_set_tracked(weights, true));

  JO_TRY(jo_matmul(&predicted, inputs, weights));
  JO_TRY(jo_binary(&error, JO_SUBTRACT, predicted, outputs));
  JO_TRY(jo_binary(&squared, JO_MULTIPLY, error, error));
  JO_TRY(jo_reduce(&loss, JO_MEAN, squared, 0, false));
  JO_TRY(jo_backward(loss, false));

  float gradient[2];
  JO_TRY(jo_tensor_read(jo_leaf_grad(weights), 0, 2, gradient));
  for (int i = 0; i < 2; i++) line[i] -= RATE * gradient[i];
  return JO_OK;
}

static jo_status fit(float line[2]) {
  JO_SCOPED jo_tensor *inputs = NULL, *outputs = NULL;
  JO_TRY(jo_tensor_from_host(&inputs, jo_device_cpu(), JO_F32, JO_MATRIX(POINTS, 2), INPUTS));
  JO_TRY(jo_tensor_from_host(&outputs, jo_device_cpu(), JO_F32, JO_MATRIX(POINTS, 1), OUTPUTS));
  for (int step = 0; step < STEPS; step++) JO_TRY(descend(line, inputs, outputs));
  return JO_OK;
}

int main(void) {
  float line[2] = {0, 0};
  if (fit(line) != JO_OK) {
    fprintf(stderr, "fit_line: %s\n", jo_last_error());
    return 1;
  }
  printf("y = %.3f x %+.3f\n", line[0], line[1]);
  return 0;
}
