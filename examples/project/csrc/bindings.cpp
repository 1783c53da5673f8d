#include <torch/extension.h>

torch::Tensor embed(const torch::Tensor& table, const torch::Tensor& ids);
void scale_rows(torch::Tensor out, const torch::Tensor& x, const torch::Tensor& factors);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("embed", &embed, py::arg("table"), py::arg("ids"));
  m.def("scale_rows", &scale_rows);
}
