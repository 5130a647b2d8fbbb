import speckseg


def test_a_prediction_has_a_report(opened, frame_model, pictures, tmp_path):
    done = speckseg.predict(frame_model, pictures, tmp_path, report=True)
    assert opened(tmp_path).inner_text("h1") == f"Marks {done.lesions} lesions in 20 of 20 cases."
