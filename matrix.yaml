# yaml-language-server: $schema=docs/matrix.schema.json
# What an entry leaves out comes from its name and the tables in generator/catalog/data.
# Pins that every stack of a release needs are in rules.yaml there. After a change: tfimg lock NAME
entries:
  tf0.12-cpu:
    description: The oldest TensorFlow on the package index
    tensorflow: 0.12.0
    python: 3.5

  tf0.12-cuda8.0:
    description: Its GPU build
    tensorflow: 0.12.0
    python: 3.5
    cudnn: 5.1

  tf0.12-cuda8.0-source:
    extends: tf0.12-cuda8.0
    description: Compiled from source, with machine code for Kepler to Pascal
    source: {ref: 0.12.0, bazel: 0.3.2, capabilities: [3.0, 3.5, 5.2, 6.1]}

  tf1.0-cuda8.0:
    description: The first stable API
    tensorflow: 1.0.1
    python: 3.5
    cudnn: 5.1

  tf1.12-cuda9.0:
    description: The last release for CUDA 9
    tensorflow: 1.12.0
    python: 3.6
    cudnn: 7.3.1

  tf1.12-cuda10.0:
    description: Compiled from source for Turing, as no wheel exists for this pair
    tensorflow: 1.12.0
    python: 3.6
    source: {ref: v1.12.0, bazel: 0.15.0, capabilities: [6.1, 7.0, 7.5]}

  tf1.14-cuda10.0:
    description: With standalone Keras 2.2.5
    python: 3.6
    date: 2019-08-31
    pins:
      keras==2.2.5: The last Keras that targets TensorFlow 1 alone.
      numpy<1.17: NumPy 1.17 warns about TensorFlow's dtypes at every import.

  tf1.15-cuda10.0:
    description: The last 1.x

  tf1.15-nvidia:
    description: NVIDIA's build of 1.15, for RTX 30 and later

  tf2.3-cuda10.1:
    description: The last release for CUDA 10, with Keras 2.4.3
    pins:
      keras==2.4.3: The release of standalone Keras that forwards to tf.keras 2.3.

  tff0.17-tf2.3-cuda10.1:
    description: TensorFlow Federated 0.17

  tf2.6-cuda11.2:
    description: With Keras 2.6.0
    tensorflow: 2.6.3
    cudnn: 8.1

  tf2.9-cuda11.8:
    description: Shares its CUDA and Python with 2.10

  tff0.33-tf2.9-cuda11.8:
    description: TensorFlow Federated 0.33

  tf2.10-cuda11.8:
    description: The last release with a GPU build for native Windows

  tf2.10-torch2.0-cuda11.8:
    description: Both frameworks on one copy of CUDA and cuDNN

  tf2.11-cuda11.8:
    description: The first release with no GPU build for native Windows

  tf2.15-cuda12.2:
    description: The last release with Keras 2

  tf2.22-cuda12.8:
    description: The newest TensorFlow
    python: 3.12

  tf2.22-torch2.10-cuda12.8:
    description: The newest TensorFlow with the newest default PyTorch build for CUDA 12
    python: 3.12

  torch1.13-cuda11.7:
    description: The last PyTorch 1.x, and it still runs on the Tesla K80

  torch2.7-cuda12.6:
    description: The last default PyTorch build for Maxwell and Pascal cards

  torch2.16-cuda13.2:
    description: The newest PyTorch
    python: 3.12
